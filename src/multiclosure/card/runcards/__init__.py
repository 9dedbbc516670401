"""Turn an n3fit runcard into a card.

Each setting is taken out of the runcard as it is carried over. What is left at the end is what the card lacks.
An absent key means what it means to n3fit 4.1.5.
"""
