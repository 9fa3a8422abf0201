"""The question-answering reader: from a question and a page to the paragraph and the words that answer it."""
