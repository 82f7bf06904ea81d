"""One reader for each format. None of them imports Theano."""
