"""Everything `ctxrank demo` needs: a local engine, a corpus and simulated users."""
