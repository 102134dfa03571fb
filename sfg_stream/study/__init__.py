"""The analyses of Ramenahalli, Mihalas and Niebur (2014), repeated on a labelled set."""
