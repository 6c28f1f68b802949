"""`askrelay demo`: a real relay, the sandbox and a receiver, with a script for the crowd."""
