"""Storing a text as its difference from a like one, so that a batch's job costs little whatever its size."""

import base64
import threading

import zstandard

SIGN = "~"  # begins a difference; no JSON does
_FORMAT = zstandard.FORMAT_ZSTD1_MAGICLESS
_LONGEST_REACH = 30  # as a power of two: how far back a match may lie


class Base:
    """The text that others are compared with. Threads may share it."""

    def __init__(self, text: str) -> None:
        self.text = text
        data = text.encode()
        bits = len(data).bit_length()
        parameters = zstandard.ZstdCompressionParameters(
            format=_FORMAT,
            strategy=zstandard.STRATEGY_DFAST,
            window_log=min(max(bits + 2, 17), _LONGEST_REACH),
            hash_log=max(bits - 2, 10),  # a smaller table would index only the end of a long base
            chain_log=max(bits - 4, 10),
            min_match=4,
            write_dict_id=False,
        )
        self._dictionary = zstandard.ZstdCompressionDict(data, zstandard.DICT_TYPE_RAWCONTENT)
        self._dictionary.precompute_compress(compression_params=parameters)
        self._compressor = zstandard.ZstdCompressor(dict_data=self._dictionary, compression_params=parameters)
        self._decompressor = zstandard.ZstdDecompressor(self._dictionary, 2**_LONGEST_REACH, _FORMAT)
        self._lock = threading.Lock()

    def difference(self, text: bytes) -> str:
        with self._lock:
            return SIGN + base64.b64encode(self._compressor.compress(text)).decode()

    def restored(self, difference: str) -> bytes:
        """Raises ValueError for a damaged one."""
        packed = base64.b64decode(difference.removeprefix(SIGN))
        try:
            with self._lock:
                return self._decompressor.decompressobj(write_size=4096).decompress(packed)
        except zstandard.ZstdError as error:
            raise ValueError(error) from error
