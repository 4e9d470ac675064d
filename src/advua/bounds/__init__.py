"""Interval bound propagation (Gowal et al.), for training and for certificates."""
