"""Find CmdStan, build the Stan programs and run their NUTS transitions."""
