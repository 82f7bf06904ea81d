"""The chapters' data sets that may not ship with dlt, and so are fetched once."""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from dlt.errors import DltError

HASHES = Path(__file__).with_name("downloads.txt")  # a line for each file: its path and its hash


@dataclass(frozen=True)
class Download:
    """The file or folder `name`, which lies at `address`."""

    name: str
    address: str
    credit: str
    terms: str

    def path(self) -> Path:
        """Where it is kept, after fetching it if need be. What is there already stays."""
        import pooch

        folder = Path(os.environ.get("DLT_DATA") or pooch.os_cache("dlt")).expanduser()
        if not (folder / self.name).exists():
            print(f"{self.name}: {self.credit}\nterms: {self.terms}", file=sys.stderr)
            mirror = os.environ.get("DLT_MIRROR")
            address = f"{mirror.rstrip('/')}/{self.name}" if mirror else self.address
            try:
                self._fetch(address, folder)
            except (OSError, ValueError) as error:  # which are what requests and pooch raise
                files = self._files()
                what = address if len(files) == 1 else f"the {len(files)} files under {address}"
                raise DltError(
                    f"cannot download {self.name}: {_cause(error)}.\nFetch {what} yourself and "
                    f"save it as {folder / self.name}, or give --data"
                ) from error
        return folder / self.name

    def _fetch(self, address: str, folder: Path) -> None:
        import pooch
        from tqdm import tqdm

        pooch.get_logger().setLevel("WARNING")
        folder.mkdir(parents=True, exist_ok=True)
        files = self._files()
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as partial:
            for name, pinned in tqdm(files.items(), unit="file", disable=len(files) == 1):
                url = address + name.removeprefix(self.name)
                Path(partial, name).parent.mkdir(parents=True, exist_ok=True)
                pooch.retrieve(url, pinned, name, partial, progressbar=len(files) == 1)
            if not (folder / self.name).exists():  # another run may have been quicker
                Path(partial, self.name).rename(folder / self.name)

    def _files(self) -> dict[str, str]:
        lines = map(str.split, HASHES.read_text("utf-8").splitlines())
        return {name: pinned for name, pinned in lines if PurePosixPath(name).parts[0] == self.name}


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server cannot be reached"
    return str(error).split(". ")[0]


IMDB = Download(
    "aclImdb_v1.tar.gz",
    "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz",
    "the Large Movie Review Dataset, by Maas, Daly, Pham, Huang, Ng and Potts (2011)",
    "no licence is stated; its makers ask that you cite their paper",
)
ATIS = Download(
    "atis.fold3.pkl.gz",
    "https://raw.githubusercontent.com/ligerfotis/semantics_extraction_ATIS_rnn/"
    "8ec1b04b1e5bb384ee22443da6400da519f601ad/atis.fold3.pkl.gz",
    "the ATIS corpus, as prepared by Mesnil, He, Deng and Bengio (2013)",
    "CC BY-NC, so not for commercial use",
)
NOTTINGHAM = Download(
    "Nottingham.zip",
    "https://web.archive.org/web/20190502175445id_/"
    "http://www-etud.iro.umontreal.ca/~boulanni/Nottingham.zip",
    "the Nottingham folk tunes, as split by Boulanger-Lewandowski, Bengio and Vincent (2012)",
    "no licence is stated",
)
ISBI = Download(
    "isbi2012",
    "https://raw.githubusercontent.com/zhixuhao/unet/"
    "b45af4d458437d8281cc218a07fd4380818ece4a/data/membrane/train",
    "the ISBI 2012 challenge's slices and masks, by Cardona and others (2010)",
    "not for commercial use",
)
