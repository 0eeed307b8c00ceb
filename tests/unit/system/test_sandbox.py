from pathlib import Path

from rootrun.system import sandbox


def test_the_seatbelt_profile_takes_paths_as_parameters_deepest_last():
    rules = {Path('/w/a "b"/.git'): "read", Path('/w/a "b"'): "write", Path("/home/.ssh"): "hide"}
    args = sandbox.seatbelt(["true"], sandbox.Policy(rules, Path("/t"), network=False))
    assert args[2:7:2] == ["P0=/home/.ssh", 'P1=/w/a "b"', 'P2=/w/a "b"/.git']
    profile = args[args.index("-p") + 1]
    assert "/w/" not in profile
    assert profile.endswith('(deny file-write* (subpath (param "P2")))')
    assert "(deny network-outbound (remote ip))" in profile
