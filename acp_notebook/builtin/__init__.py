"""The built-in agent: a model and a tool loop behind ACP. It uses nothing of our client's."""
