"""Single neurons and multilayer networks."""
