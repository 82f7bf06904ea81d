"""One model per chapter. A model builds graphs and never trains itself."""
