"""How a user's options become quantities that a sampler can move: fixed or learned, named, and on its scale."""
