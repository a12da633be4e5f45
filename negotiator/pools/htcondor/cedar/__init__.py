"""CEDAR, the wire protocol of HTCondor: framing, encryption, authentication and sessions."""
