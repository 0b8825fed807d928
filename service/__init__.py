"""The Flask API. It reads and writes Redis, and leaves clusters to the workers."""
