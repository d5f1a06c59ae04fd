target_sources(fuselet_models PRIVATE
  embedder.cpp generation_config.cpp generator.cpp guesser.cpp logits.cpp model_traits.cpp
  perplexity.cpp sampler.cpp sentence_modules.cpp text_file.cpp
  tokenizer/added_tokens.cpp tokenizer/bpe.cpp tokenizer/decoder.cpp tokenizer/from_gguf.cpp
  tokenizer/from_json.cpp tokenizer/normalizer.cpp tokenizer/pattern.cpp tokenizer/pipeline.cpp
  tokenizer/splitter.cpp tokenizer/tokenizer.cpp tokenizer/unicode.cpp tokenizer/vocabulary.cpp
  tokenizer/wordpiece.cpp)

# Debian 12 has no CMake package for either.
find_library(FUSELET_PCRE2 pcre2-8 REQUIRED)
find_library(FUSELET_UTF8PROC utf8proc REQUIRED)
find_path(FUSELET_PCRE2_INCLUDE pcre2.h REQUIRED)
find_path(FUSELET_UTF8PROC_INCLUDE utf8proc.h REQUIRED)
target_include_directories(fuselet_models SYSTEM PRIVATE
  ${FUSELET_PCRE2_INCLUDE} ${FUSELET_UTF8PROC_INCLUDE})
target_link_libraries(fuselet_models PRIVATE ${FUSELET_PCRE2} ${FUSELET_UTF8PROC})
