/* Stores each long template argument of a recording's names once. They are most of a large C++ program's page. */
#pragma once

#include "base/doc.h"

/* Such a name becomes a list of strings and of positions in the new list `pieces`. */
void name_pieces_share(json_object *recording);
