"""This package finds, downloads and reads models, with their tokenizers and drafters. loading.py is the way in."""
