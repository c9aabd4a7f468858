"""Pretrained networks. A builder yields the input of every stage, and then the last feature map."""
