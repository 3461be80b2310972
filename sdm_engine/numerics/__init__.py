"""Mathematics that several methods share: Newton's method, links and whitening."""
