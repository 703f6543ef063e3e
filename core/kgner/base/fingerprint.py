"""Short hashes that identify the inputs of a result."""

import hashlib
import json


def compute_fingerprint(*values: object) -> str:
    """Return 20 hexadecimal digits of the SHA-256 of JSON-serialisable `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]
