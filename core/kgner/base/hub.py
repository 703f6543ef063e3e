"""Settings of the Hugging Face Hub client."""

MAX_HUB_TIMEOUT_SECONDS = 3600


def cap_hub_timeouts() -> None:
    """Cap the values of HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT. Call it before a download.

    The HTTP client raises `OverflowError` for a timeout whose milliseconds exceed 32 bits.
    """
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_HUB_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_HUB_TIMEOUT_SECONDS)
