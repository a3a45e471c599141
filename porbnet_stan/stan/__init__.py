"""Finding CmdStan, building the Stan programs and running their NUTS transitions."""
