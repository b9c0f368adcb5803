# Only other kernels call this module, through its .pxd file.
