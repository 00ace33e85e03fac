"""What changed between two versions, and whether a loss was meant. Read `facts` first."""
