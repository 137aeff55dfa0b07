"""Session-aware reranking for Elasticsearch and OpenSearch."""
