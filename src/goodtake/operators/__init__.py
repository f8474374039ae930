"""The roster, tiers, eligibility and scorecards."""
