"""Messages as bytes. docs/wire-format.md gives the format."""

from sfg_stream.wire.codec import VERSION, Delivery, Encoder, LossCounter, Parts, decode, encode

__all__ = ["VERSION", "Delivery", "Encoder", "LossCounter", "Parts", "decode", "encode"]
