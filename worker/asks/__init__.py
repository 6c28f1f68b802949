"""An ask and its question, their states, and the verdict. No I/O, and no clock."""
