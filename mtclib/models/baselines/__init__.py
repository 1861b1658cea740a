"""The five models with which the two papers compare their own. Chapter 11."""
