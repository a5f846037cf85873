"""How far sources agree, how the estimates do in countries left out, and their grades."""
