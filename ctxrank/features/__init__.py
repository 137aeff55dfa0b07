"""One definition per feature, for serving, training and the engine. No I/O."""
