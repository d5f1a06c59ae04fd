# The text model inside a Gemma 3 that also reads images.
extends: gemma3_text
nested_config: text_config
weights:
  prefixes: [language_model.model., model.language_model., language_model.]
