#!/bin/sh
# A container's liveness probe. It passes if a station has touched its file `alive` in the last 10 seconds.
folder=${STATE_DIRECTORY:?name the folder that holds the state of the station}
find "$folder/" -maxdepth 2 -name alive -newermt '10 seconds ago' 2>/dev/null | grep -q . && exit 0
echo "No station has shown life under $folder for 10 seconds."
exit 1
