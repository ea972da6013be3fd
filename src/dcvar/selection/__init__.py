"""Choices and checks that are made from the data before anything is compiled."""
