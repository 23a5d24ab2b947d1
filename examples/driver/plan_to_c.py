"""Turns the JSON of `opgen plan` into the tables that plan.h declares."""

import json
import sys
from typing import Any


def launch_row(launch: dict[str, Any]) -> str:
    params = ", ".join(str(byte) for byte in bytes.fromhex(launch["params"]))
    # The scalars keep the values that they were planned with.
    patches = "".join(
        f'{{"{patch.get("name", "")}", {patch["offset"]}, {patch["addend"]}}}, '
        for patch in launch["patches"]
        if patch["kind"] != "scalar"
    )
    return (
        f'    {{"{launch["entry"]}", {launch["grid"][0]}, {launch["block"][0]}, '
        f"{launch['shared_bytes']}, {int(launch['cooperative'])},\n"
        f"     (unsigned char[]){{{params}}},\n"
        f"     (const struct patch[]){{{patches}{{0}}}}}},"
    )


def main() -> None:
    plan = json.load(sys.stdin)
    if plan["copies"]:
        sys.exit("this plan copies a tensor first, which the example does not do")
    print('#include "plan.h"\n')
    print(f"const size_t workspace_bytes = {plan['workspace_bytes']};")
    print("const struct launch launches[] = {")
    for launch in plan["launches"]:
        print(launch_row(launch))
    print("    {0},\n};")


if __name__ == "__main__":
    main()
