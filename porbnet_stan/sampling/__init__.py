"""The samplers. They see only scaled arrays: x spans [0, 1], and y has unit standard deviation."""
