"""What every other part uses: files, units, processes, progress and the guest's ABI."""
