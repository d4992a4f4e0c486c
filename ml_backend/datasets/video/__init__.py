"""From raw footage to tracks: detecting people, following them, and choosing views of each."""
