"""The paper's three theorems, by simulation and in closed form."""
