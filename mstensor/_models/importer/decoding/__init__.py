"""Runs a decoder's step with the same plans while its cache grows.

The cache gets spare room, which attention does not see. All that depends on its true length, such as masks and
positions, is computed on the host at each call.
"""

from mstensor._models.importer.decoding.decoder import Decoder, start_of

__all__ = ["Decoder", "start_of"]
