"""Each message that docs/troubleshooting.md quotes is one that the source can write."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LITERAL = r'"(?:[^"\\\n]|\\.)*"'
# Comments and characters are matched so that the quotes in them are passed over.
TOKEN = re.compile(rf"//[^\n]*|'(?:[^'\\]|\\.)'|((?:{LITERAL}\s*)+)")


def strings_in_source():
    for path in (*(ROOT / "src").rglob("*.cpp"), *(ROOT / "tools").rglob("*.cpp")):
        for neighbours in TOKEN.findall(path.read_text()):
            yield "".join(literal[1:-1] for literal in re.findall(LITERAL, neighbours))


def quoted_messages():
    """The first cell of each row, where `...` stands for what the program fills in."""
    for cell in re.findall(r"^\| (`[^|]*)\|", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE):
        yield from re.findall(r"`([^`]+)`", cell)


class Troubleshooting(unittest.TestCase):
    def test_each_message_is_in_one_string_of_the_source(self):
        source = "\n".join(strings_in_source())
        messages = list(quoted_messages())
        self.assertGreater(len(messages), 30)
        for message in messages:
            with self.subTest(message=message):
                self.assertTrue(re.search(".*".join(re.escape(part.strip()) for part in message.split("...")), source))


if __name__ == "__main__":
    unittest.main()
