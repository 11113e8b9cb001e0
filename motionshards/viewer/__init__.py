"""`motionshards view`: a page on loopback that plays any episode. docs/viewer.md is the manual."""
