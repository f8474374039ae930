"""Gate 1. Each check measures one episode alone, then judges that against limits and peers."""
