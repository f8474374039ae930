"""`goodtake demo`: records, judges, reviews and delivers a small campaign on the simulated rig.

Scripted operators record the episodes. Unattended, a simulated reviewer spot-checks them too.
"""
