"""Tables, drawn as matplotlib figures."""
