"""A claim and the evidence about it make a finding."""
