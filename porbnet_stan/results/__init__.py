"""What can be done with draws. Nothing here needs Stan."""
