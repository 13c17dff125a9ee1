"""Sentences, and the models that read them: embeddings, recurrence and attention."""
