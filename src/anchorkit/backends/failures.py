"""A runtime's exceptions, as errors with a remedy."""

from pathlib import Path

from anchorkit.errors import AnchorkitError, is_out_of_memory

# The runtimes have no exception class for lack of memory. Their allocators, MSVC and CUDA use these words.
_NO_MEMORY = ("failed to allocate", "cannot allocate memory", "bad allocation", "alloc_failed")


def runtime_failure(
    error: Exception, runtime: str, action: str, remedy: str, file: Path | None
) -> AnchorkitError:
    """Return the error for a runtime that could not `load` or `run` a model, with a remedy for its cause."""
    if is_out_of_memory(error) or any(words in str(error).lower() for words in _NO_MEMORY):
        return AnchorkitError(
            f"{runtime} has too little memory to {action} the model",
            "Use a smaller --size (with --tile for large images), fewer --threads or a smaller --batch, "
            "or free some memory.",
            file,
        )
    return AnchorkitError(f"{runtime} cannot {action} the model: {str(error).strip()}", remedy, file)
