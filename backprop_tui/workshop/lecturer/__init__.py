"""The lecturer's view, typed commands and own playground."""
