"""The compiled algorithms. They do bounded work on state that the caller owns."""
