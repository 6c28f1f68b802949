"""A certificate authority that lives as long as one server."""

import ssl
from pathlib import Path

import trustme


class Authority:
    """Writes `ca_file`, for clients to trust, and `pem_file`, a key and certificate for `names`."""

    def __init__(self, folder, names=("localhost", "127.0.0.1")):
        authority = trustme.CA()
        self.ca_file = Path(folder, "ca.pem")
        self.pem_file = Path(folder, "server.pem")
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(*names).private_key_and_cert_chain_pem.write_to_path(self.pem_file)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.pem_file)
        return context
