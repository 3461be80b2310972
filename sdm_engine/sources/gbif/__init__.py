"""Records from GBIF, the Global Biodiversity Information Facility."""
