"""Elasticsearch and OpenSearch: what we ask them, and how."""
