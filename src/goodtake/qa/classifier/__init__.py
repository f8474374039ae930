"""Gate 2: how well a take was done, judged against its task's other takes and from leads' reviews."""
