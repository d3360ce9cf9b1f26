"""Classifiers of pages: topic spotting on their words, and models of their tag trees."""
