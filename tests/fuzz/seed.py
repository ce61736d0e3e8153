"""seed.py DIRECTORY: writes each fuzzer's first inputs there, made from the fixtures."""
import json
import pathlib
import re
import struct
import sys
import tarfile

HERE = pathlib.Path(__file__).parent
ATTACH, NEXT_INDEX, GET_PACKET, GET_METADATA, NEW_STREAMS = 3, 4, 5, 6, 7
OK, NOTHING_NEW, BEACON = 1, 2, 5
CONTEXT = struct.Struct('<4Q')  # begin, end, content bits and packet bits
CONTEXT_AT = 32


def unwrap(metadata: bytes) -> bytes:
    text = b''
    while metadata:
        content, size = struct.unpack_from('<II', metadata, 24)
        text, metadata = text + metadata[37:content // 8], metadata[size // 8:]
    return text


def shorten(text: bytes, events: slice) -> bytes:
    """Drops defaults, blanks and most events, so that mutations land where they matter."""
    text = re.sub(rb'/\*.*?\*/|(base = \d+|encoding = none|loglevel = \d+);', b'', unwrap(text))
    text = re.sub(rb'\s+', b' ', text)
    pattern = rb'event \{ name.*?\}; \};'
    kept = re.findall(pattern, text)[events]
    return b'/* CTF 1.8 */' + re.sub(pattern, b'', text) + b''.join(kept)


def shorten_json(text: bytes, events: slice) -> bytes:
    """The same for CTF 2."""
    text = re.sub(rb'"preferred-display-base": *\d+,', b'', text)
    fragments = [json.loads(fragment) for fragment in text.split(b'\x1e')[1:]]
    kept = [each for each in fragments if each['type'] != 'event-record-class']
    kept += [each for each in fragments if each not in kept][events]
    return b''.join(b'\x1e' + json.dumps(each, separators=(',', ':')).encode() for each in kept)


def small_packets(stream: bytes) -> list[bytes]:
    """Three packets with few events, without their padding."""
    packets = []
    while stream and len(packets) < 3:
        begin, end, content, size = CONTEXT.unpack_from(stream, CONTEXT_AT)
        if 100 < content // 8 < 2500:
            packet = bytearray(stream[:content // 8])
            CONTEXT.pack_into(packet, CONTEXT_AT, begin, end, content, content)
            packets.append(bytes(packet))
        stream = stream[size // 8:]
    return packets


def record(command: int, reply: bytes, delay: int = 0) -> bytes:
    return struct.pack('<BBH', command, delay, len(reply)) + reply


def index(status: int, bits: int, begin: int, end: int, delay: int = 0) -> bytes:
    return record(NEXT_INDEX, struct.pack('>7Q2I', 0, bits, bits, begin, end, 0, 0, status, 1), delay)


def conversation(text: bytes, packets: list[bytes]) -> bytes:
    def stream(command: int, number: int) -> bytes:
        return record(command, struct.pack('>IIQQI', OK, 1, number, 1, number == 0))

    replies = [stream(ATTACH, 0), record(ATTACH, struct.pack('>II', OK, 0))]
    replies += [stream(NEW_STREAMS, 1), record(NEW_STREAMS, struct.pack('>II', NOTHING_NEW, 0)),
                stream(NEW_STREAMS, 2)]
    for piece in text[:999], text[999:]:
        replies.append(record(GET_METADATA, struct.pack('>QI', len(piece), OK) + piece))
    for packet in packets:
        begin, end, bits, _ = CONTEXT.unpack_from(packet, CONTEXT_AT)
        replies += [index(OK, bits, begin, end), index(BEACON, 0, 0, end),
                    record(GET_PACKET, struct.pack('>3I', OK, len(packet), 0) + packet)]
    for tick in range(8):
        replies += [index(BEACON, 0, 0, end + tick * 10**9, 5), index(NOTHING_NEW, 0, 0, 0, 5)]
    return b''.join(replies)


def listings() -> list[bytes]:
    """Two sessions, as relays before 2.15 and from then on list them."""
    common = struct.pack('>QIII', 1, 100000, 0, 4)
    return [struct.pack('>I', 2) + 2 * (common + rest) for rest in (
        struct.pack('64s255s', b'hv1', b'night'), struct.pack('>III', 3, 5, 1) + b'hv1night')]


def main() -> None:
    def save(fuzzer: str, data: bytes) -> None:
        folder = pathlib.Path(sys.argv[1], fuzzer)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f'seed-{len(list(folder.iterdir()))}').write_bytes(data)

    def save_fixture(name: str, cut, shapes: bytes) -> None:
        with tarfile.open(HERE.parent / 'fixtures' / f'{name}.tar.xz') as archive:
            files = {pathlib.PurePath(member.name): archive.extractfile(member).read()
                     for member in archive if member.isfile()}
        for metadata in sorted(path for path in files if path.name == 'metadata'):
            text = files[metadata]
            save('metadata', text)
            save('metadata', cut(text, slice(1)) + shapes)
            for path in sorted(files):
                if path.parent != metadata.parent or path == metadata:
                    continue
                if packets := small_packets(files[path]):
                    save('packet', cut(text, slice(None)) + b'\0' + b''.join(packets))
                    save('packet', cut(text, slice(3)) + shapes + b'\0' + b''.join(packets))
                    save('viewer', conversation(cut(text, slice(None)), packets))

    save_fixture('callstack', shorten, (HERE / 'shapes.tsdl').read_bytes())
    shapes = json.loads((HERE / 'shapes.json').read_text())
    for name in 'ctf2-throttled', 'ctf2-callstack':
        save_fixture(name, shorten_json, b''.join(b'\x1e' + json.dumps(each).encode() for each in shapes))
    for listing in listings():
        save('viewer', listing)


if __name__ == '__main__':
    main()
